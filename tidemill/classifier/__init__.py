"""Running a released Core ML classifier in a program of the user's. Start at `runtime.Classifier`."""
