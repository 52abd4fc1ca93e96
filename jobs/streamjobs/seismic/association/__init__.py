"""Event association: finds the origins in different files that describe one event."""
