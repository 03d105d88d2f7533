"""The checks of the application servers: through sapcontrol, and some through RFC too."""
