"""Budget files."""


def budget_file(folder, *budgets, top=""):
    path = folder / "budget.toml"
    path.write_text(top + "".join(f"\n[[budget]]\n{each}\n" for each in budgets), encoding="utf-8")
    return path
