"""Follows a user of a Subsonic server, and keeps their mixes as playlists."""
