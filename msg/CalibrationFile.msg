# A file that belongs to a calibration.

string key      # the calibration's key for it, such as white_image
uint8[] data    # the file's bytes
