"""Pure functions of events and a rubric: no SQL, HTTP, files or clock."""
