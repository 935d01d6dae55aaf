"""Take a call, a session, a person or a text out of everything that the product keeps."""
