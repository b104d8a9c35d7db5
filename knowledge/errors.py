"""Expected failures. Their text is for the user, and gives the cause and the fix."""


class CrewroomError(Exception):
    """The root of every failure that a person can act on."""


class UnreadableFile(CrewroomError):
    """A file whose text cannot be had. The message leaves the file's name to the caller."""


class DownloadError(CrewroomError):
    """A model could not be fetched from the hub."""


class StoreError(CrewroomError):
    """The database cannot be opened or used."""
