"""The programs that read what stackout exports or pushes, and mocks of them."""
