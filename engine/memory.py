import psutil


def available_memory() -> int:
    return int(psutil.virtual_memory().available)
