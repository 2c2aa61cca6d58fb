"""A store in object storage. It has the layout of one in a folder, and conditional puts in place of locks."""
