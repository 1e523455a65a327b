"""One archive of the database and the images, which restores into either kind of database.

It is a zip: `manifest.json`, then `tables/TABLE.jsonl` with a list of rows on each line, then the files of storage
under their own names. The manifest lists the migrations behind the tables, so a later release builds those same
tables, fills them, and migrates from there.
"""
