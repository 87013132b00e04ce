// Sends forms by script. The page is left only once the gate has accepted one, so
// neither a refusal nor a gate that is down costs what was typed.
if (app.now) {
  const post = async (form, fields) => {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body: fields, headers: { "X-Form": "1" } });
    const page = parsePage(await response.text());
    if (response.status !== 428) return { response, page };
    // The gate has found a consequence that the person must know of first.
    if (!confirm($("#notice", page).textContent.trim())) return null;
    fields.set("confirmed", "yes");
    return post(form, fields);
  };

  const goTo = (address) => {
    const to = new URL(address, location);
    if (to.pathname + to.search !== location.pathname + location.search) return location.assign(to);
    // A browser only scrolls if an address differs from its own in no more than the fragment.
    history.replaceState(null, "", to.pathname + (to.search ? "" : "?sent"));
    location.replace(to);
  };

  const showPage = (page) => {
    $("#notice")?.remove();
    $("#content").replaceWith(...$$("#notice, #content", page));
    document.title = page.title;
    if ((app.url = page.body.dataset.url)) history.replaceState(null, "", app.url);
    if ($("#notice, #secret")) scrollTo(0, 0);
  };

  const showNotice = (form, notice) => {
    $("#notice")?.remove();
    (form.matches(":popover-open") ? form : $(".floating")).prepend(notice);
  };

  // The app is `sending` until the answer is shown, and guard.js then ignores presses.
  const send = async (form, submitter) => {
    const answer = await post(form, new URLSearchParams(new FormData(form, submitter))).catch(() => ({}));
    const { response, page } = answer ?? {};
    const next = response?.headers.get("Location");
    if (next) {
      form.dispatchEvent(new Event("accepted", { bubbles: true }));
      setTimeout(() => delete app.sending, 10_000); // in case the person stops the next page from loading
      return goTo(next);
    }
    if (page && $("#content > *", page)) showPage(page);
    else if (answer) showNotice(form, (page && $("#notice", page)) ?? $("#unanswered").content.cloneNode(true));
    delete app.sending;
    // The gate has taken the form, and the page stays: it names where the reader goes on.
    const focus = document.getElementById(response?.headers.get("X-Focus"));
    focus?.focus();
    for (const type of ["answered", "rendered"]) document.dispatchEvent(new Event(type));
  };

  on("submit", "form[method=post]", (form, event) => {
    event.preventDefault();
    if ("sending" in app) return;
    app.sending = "";
    send(form, event.submitter);
  });
  addEventListener("pageshow", () => delete app.sending);

  // Loading the newer revision would drop an edit, so the gate is asked for a page that has both.
  on("click", "#stale a", (_, event) => {
    if (!$("#reshape")) return;
    event.preventDefault();
    $("#reshape").form.requestSubmit($("#reshape"));
  });
}
