// The scripts in this folder are joined into one module, in the order of their
// names. This one has what the others share; each of those is a block of its own.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const app = document.body.dataset;

// on handles an event for elements that match, including those of later updates.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// afterRender runs now, and again whenever a live update has changed the page.
function afterRender(run) {
  run();
  document.addEventListener("rendered", run);
}

function isTextField(element) {
  return element.matches("textarea, select, input:not([type=checkbox], [type=radio])");
}

function prefer(name, value) {
  document.cookie = `fermata_${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

on("click", "[data-language]", (button) => {
  prefer("language", button.dataset.language);
  location.reload();
});

on("click", "[data-switch-theme]", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  prefer("theme", (root.theme = dark ? "light" : "dark"));
});

on("change", ".filters :is(select, [type=checkbox])", (field) => field.form.requestSubmit());
