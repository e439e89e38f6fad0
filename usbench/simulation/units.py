"""Range checks that catch a quantity typed in the wrong unit."""


def check_range(name: str, value: float, low: float, high: float, hint: str = "") -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} is {value:g}, outside {low:g} to {high:g}{hint}")


def check_length(name: str, value: float, low: float, high: float) -> None:
    check_range(name, value, low, high, "; lengths are in metres, so 5 mm is 5e-3")


def check_frequency(name: str, value: float) -> None:
    check_range(name, value, 1e4, 2e9, "; frequencies are in hertz, so 5 MHz is 5e6")
