"""What a person does in the app, by the names on the screen."""

from playwright.sync_api import expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def field(scope, name):
    return scope.get_by_label(name, exact=True)


def retype(editor, text):
    editor.click()
    editor.press("ControlOrMeta+a")
    editor.page.keyboard.insert_text(text)


class App:
    def __init__(self, page, experiment):
        self.page = page
        self.home = f"/experiments/{experiment.experiment_id}"
        self.rows = page.locator(".grid-body [role=row]")
        self.dialog = page.get_by_role("dialog").last

    def open(self, path):
        self.page.goto(f"{self.home}/{path}")

    def open_dataset(self, dataset, rest=""):
        self.open(f"datasets/{dataset.dataset_id}{rest}")

    def click(self, name):
        button(self.page, name).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def choose(self, menu, item):
        self.click(menu)
        self.page.get_by_role("menu").get_by_text(item, exact=True).click()

    def submit(self, name):
        """Presses a button of the top dialog, and waits for that dialog to close."""
        pressed = button(self.dialog, name).element_handle()
        pressed.click()
        pressed.wait_for_element_state("hidden")

    def row(self, text):
        return self.rows.filter(has_text=text)

    def expect_rows(self, *texts):
        expect(self.rows).to_have_count(len(texts))
        expect(self.rows).to_contain_text(list(texts))

    def expect_text(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def edit(self, row, column, text):
        button(row, f"Edit {column}").click()
        if column == "expectations":
            button(self.dialog, "JSON").click()
        retype(field(self.page, f"{column.title()} JSON"), text)
        self.submit("Done")

    def save(self):
        self.click("Save changes")
        self.expect_saved()

    def expect_saved(self):
        expect(field(self.page, "Unsaved changes")).to_have_count(0)

    def filter(self, text):
        retype(field(self.page, "Filter"), text)
        self.page.keyboard.press("Escape")
        self.page.keyboard.press("Enter")


def upload(app, name, content):
    field(app.dialog, "File").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    )
