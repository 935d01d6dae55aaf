"""Reports. Each is a pure function from the results of a build to a shape."""
