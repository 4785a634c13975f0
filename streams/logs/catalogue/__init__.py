"""From a catalogue file to the records of the tracks topic: its columns, its rows, its entries, and their tracks."""
