"""A pretend listener for the tutorial. It writes, in the current folder:

Music/         twelve artists' albums, as silent FLAC files (made by sox)
history.csv    a hundred evenings of listening to them
mpd.conf       for an MPD that plays the folder to no sound card
"""

import csv
import random
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

GENRES = {
    "Jazz": ["Blue Herons", "Café Müller", "Dusk Trio", "Eastside Five"],
    "Metal": ["Forge", "Granite Choir", "Hexbane", "Iron Orchard"],
    "Folk": ["Juniper Lane", "Kettle & Drum", "Larkspur", "Millpond"],
}
TITLES = ["Amber", "Bridges", "Cinders", "Driftwood", "Echoes", "Fables", "Glass", "Harbour"]
SECONDS = 180


def write_album(genre: str, artist: str) -> None:
    (folder := Path("Music", artist)).mkdir(parents=True, exist_ok=True)
    for number, title in enumerate(TITLES, 1):
        tags = {"ARTIST": artist, "TITLE": title, "ALBUM": f"{artist} I", "GENRE": genre, "TRACKNUMBER": number}
        comments = [f"--add-comment={name}={value}" for name, value in tags.items()]
        silence = ["-D", "-r", "8000", "-c", "1", "-n", "-b", "16", *comments]
        subprocess.run(["sox", *silence, folder / f"{number} {title}.flac", "trim", "0", str(SECONDS)], check=True)


def write_history() -> None:
    """An evening keeps to one genre. One track in five is skipped."""
    chance, today = random.Random(1), datetime.now(UTC).replace(microsecond=0)
    with Path("history.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["played_at", "artist", "title", "played_s", "duration_s"])
        for days_ago in range(100, 0, -1):
            at, artists = today - timedelta(days_ago), chance.choice(list(GENRES.values()))
            for artist in chance.sample(artists, 3):
                for title in chance.sample(TITLES, 4):
                    played = SECONDS if chance.random() < 0.8 else chance.randint(5, 40)
                    table.writerow([at.isoformat(), artist, title, played, SECONDS])
                    at += timedelta(seconds=played)


if __name__ == "__main__":
    for genre, artists in GENRES.items():
        for artist in artists:
            write_album(genre, artist)
    write_history()
    Path("mpd.conf").write_text(
        f'music_directory "{Path("Music").absolute()}"\ndb_file "{Path("mpd.db").absolute()}"\n'
        f'sticker_file "{Path("stickers.db").absolute()}"\nbind_to_address "127.0.0.1"\nport "6601"\n'
        'zeroconf_enabled "no"\naudio_output {\ntype "null"\nname "silence"\n}\n'
    )
