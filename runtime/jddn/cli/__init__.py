"""The commands of the base install, and what all commands share."""
