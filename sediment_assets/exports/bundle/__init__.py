"""Write a bundle, and read one back: nothing here touches a file."""
