# A light-field camera's whole calibration: a receiver needs no access to the sender's files.
# Bags hold this message, so its fields never change. The format of `yaml` is versioned inside it.

std_msgs/Header header    # the stamp is when the calibration came into force
string source             # where it was read from, for people to read
string yaml               # the calibration file's text, less the names of its images
CalibrationFile[] files   # those images
