"""What to ask people, and where: on a page, in a spreadsheet, or as Label Studio tasks."""
