import os


def off(name):
    return name in os.environ.get("OFF", "").split(",")


def num(name, default):
    return type(default)(os.environ.get(name, default))
