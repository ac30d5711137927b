"""The work of `jddn-run`: from files and folders to cleaned files."""
