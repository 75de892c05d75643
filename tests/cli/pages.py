"""The links of the manual's pages."""
import re


def links(page):
    """Each is a file and an anchor, which may be empty."""
    return [(page.parent / (name or page.name), anchor)
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())]


def anchors(page):
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)]


def dead_links(folder):
    """Of an installed manual, whose links must stay within its folder."""
    assert (folder / "docs/README.md").exists()
    return [(page.name, str(target), anchor)
            for page in folder.rglob("*.md") for target, anchor in links(page)
            if not (target.exists() and folder.resolve() in target.resolve().parents
                    and (not anchor or anchor in anchors(target)))]
