"""Running a model file on a device."""
