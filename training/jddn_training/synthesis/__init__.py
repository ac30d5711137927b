"""The rain and mist renderer. It needs numpy and OpenCV only, so it works without torch."""
