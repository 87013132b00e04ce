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

// nameOf tells a link or a control by what it does, because an update replaces the element.
function nameOf(e) {
  return [e.form?.getAttribute("action"), e.getAttribute("href"), e.id, e.name, isTextField(e) ? "" : e.value].join("\n");
}

function parsePage(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

// reload loads the page anew, and lets drafts.js keep what is in its fields.
function reload() {
  document.dispatchEvent(new Event("reloading"));
  location.reload();
}

function prefer(name, value) {
  document.cookie = `fermata_${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

on("click", "[data-language]", (button) => {
  prefer("language", button.dataset.language);
  reload();
});

on("click", "[data-switch-theme]", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  prefer("theme", (root.theme = dark ? "light" : "dark"));
});

on("change", ".filters :is(select, [type=checkbox])", (field) => field.form.requestSubmit());
