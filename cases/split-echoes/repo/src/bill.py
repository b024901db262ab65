"""Divide a bill."""


def split(total, ways):
    return [total // ways] * ways


def settle(order):
    return split(order.total(), 2)


def shout(text):
    return text.upper().encode()


def house_menu():
    return "house"


def share(menu):
    return split(1001, 2)


class Table:
    def __init__(self):
        self.menus = ["house", "wine"]

    def share(self):
        return split(1001, len(self.menus))


def special_menu():
    return "special"
