# A file that a calibration names, such as its white image.

string name
uint8[] data
