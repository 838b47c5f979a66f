"""Every reach into a private part of a library, one adapter a library."""
