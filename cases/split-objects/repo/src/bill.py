"""Divide a bill."""


def split(total, ways):
    return [total // ways] * ways


def settle(order):
    return split(order.total, len(order.guests))


def prices(menu):
    return {dish.name: dish.value for dish in menu}


def fee(function):
    function.is_fee = True
    return function


class Tariff:
    def __init_subclass__(cls):
        cls.fees = [name for name, member in vars(cls).items() if getattr(member, "is_fee", False)]

    def charge(self, total):
        return split(total + sum(getattr(self, name)() for name in self.fees), self.Options.ways)

    def source(self):
        return self.Options.library.__name__


class Table:
    def __init__(self):
        self.dishes = {"bread": 1}
        self.tips = [1]
        self.guests = {"Ann"}
        self.files = []
        self.shares = split(17, 2)

    def total(self):
        return split(sum(self.dishes.values()) + sum(self.tips), len(self.guests))

    def confirm(self, shares):
        pass

    def load(self):
        with open(self.files[-1]) as file:
            return split(*map(int, file.read().split()))


async def rounds(totals):
    async for total in totals:
        yield split(total, 2)
