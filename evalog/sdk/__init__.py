"""The Python API: functions and classes that talk to the server over HTTP."""
