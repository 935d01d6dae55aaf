"""The bundle: a build's rows and their evidence, in a folder that exports can be made from anywhere."""
