"""Labels that a page, a plot or a spreadsheet might take for something else than text."""

_AS_SHOWN = {
    "<script>window.run=1</script>": None,
    "</script><img src=x onerror=window.run=1>": None,
    "<!--<script>": None,
    "[bold]": '"[bold]"',
    "\x1b[31mred": '"\\u001b[31mred"',
    "=1+1": None,
    "&amp;": None,
    "constructor": None,
    "__proto__": None,
}
LABELS = list(_AS_SHOWN)
SHOWN = [shown or label for label, shown in _AS_SHOWN.items()]
