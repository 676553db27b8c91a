"""The published methods: QSG-ATSDU, all that its paper compares it with, and SemiBoost."""
