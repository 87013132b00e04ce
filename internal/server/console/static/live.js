// Keeps the page current. A pulse only says that something changed; the page is
// then fetched again, so there is one way of rendering it.
if (app.now) {
  const stampOf = (page) => $("[data-stamp]", page)?.dataset.stamp;
  // A region's markup, without what changes as its times tick.
  const markup = (region) => region.outerHTML.replace(/<time\b[^>]*?(datetime="[^"]*")[^>]*>[^<]*/g, "$1");
  const markups = () => new Map($$("[data-live]").map((region) => [region.id, markup(region)]));
  let sent = markups();

  // placeIn notes where the keyboard is in a region, and returns a function that finds
  // that place in its successor. If a row has gone, the place is the next row that has not.
  const placeIn = (old) => {
    const focused = document.activeElement;
    if (!old.contains(focused)) return () => null;
    const rows = $$("[data-row]", old);
    const row = rows.findIndex((link) => link.closest(".row")?.contains(focused));
    const nearest = row < 0 ? [] : [...rows.slice(row), ...rows.slice(0, row).reverse()];
    const names = [focused, ...nearest].map(nameOf);
    return (fresh) => {
      const places = new Map($$("a, button, input, select, textarea, summary, [tabindex]", fresh).reverse().map((e) => [nameOf(e), e]));
      return places.get(names.find((name) => places.has(name))) ?? fresh.closest(".item");
    };
  };

  // swap replaces a region, keeping what was typed, ticked, opened and focused in it.
  const swap = (old, fresh) => {
    const place = placeIn(old);
    for (const field of $$(":is(input, textarea, select, details)[id]", old)) {
      const twin = $("#" + CSS.escape(field.id), fresh);
      if (!twin) continue;
      if (field.matches("details")) twin.open = field.open;
      else if (field.matches("[type=checkbox], [type=radio]")) twin.checked = field.checked;
      else twin.value = field.value;
    }
    old.replaceWith(fresh);
    place(fresh)?.focus({ preventScroll: true });
  };

  // A list is in use while a row is ticked, while the pointer rests on one of its
  // controls, and for a while after the pointer or a key last did something in it.
  const restMillis = 5000;
  let lastUse = -Infinity;
  for (const type of ["pointermove", "pointerdown", "keyup"]) on(type, "[data-live] .list", () => (lastUse = performance.now()));
  on("pointerout", "[data-live] .list", (list, event) => {
    if (event.pointerType === "mouse" && !list.contains(event.relatedTarget)) lastUse = -Infinity;
  });
  const listInUse = () =>
    $(".list :is(input, button)") &&
    ($(".list :checked") || performance.now() - lastUse < restMillis || (matchMedia("(hover)").matches && $(".list :is(label, button):hover")));
  const typingIn = (region) => $(":popover-open", region) || (region.contains(document.activeElement) && isTextField(document.activeElement));

  // Nothing changes during a press, since replacing a control then would lose its click. A press
  // whose end is never seen, as with a context menu, counts for a while. A tap's click comes a little late.
  let pressedUntil = -Infinity;
  for (const [type, millis] of Object.entries({ pointerdown: restMillis, pointerup: 300, pointercancel: 0, click: 0 })) {
    addEventListener(type, () => (pressedUntil = performance.now() + millis), true);
  }

  // The regions that have changed and are not shown yet, by id, and whether the reader has asked for them.
  const waiting = new Map();
  let wanted = false;
  // True if what is being decided has changed since the page was shown.
  let stale = false;
  const showWaiting = (asked) => {
    wanted = waiting.size > 0 && (wanted || asked);
    if (performance.now() < pressedUntil) return;
    $("#stale").hidden = !stale;
    const held = !wanted && listInUse();
    wanted = false;
    let changed = false;
    for (const [id, fresh] of waiting) {
      const old = document.getElementById(id);
      if (id !== "alarms" && (held || typingIn(old))) continue;
      sent.set(id, markup(fresh));
      swap(old, fresh);
      changed = waiting.delete(id);
    }
    $("#held").hidden = !held || !waiting.size;
    if (changed) document.dispatchEvent(new Event("rendered"));
  };
  setInterval(() => (waiting.size || stale) && showWaiting(), 250);

  // Set while the reader expects the page to change, so that the next update is not held back.
  let expected = false;
  const update = async () => {
    const whole = app.url && !$("[data-still]");
    const [shown, asked] = [$("#content"), expected];
    const response = await fetch(whole ? app.url : "/live/frame", { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(30_000) });
    if (!response.ok) throw new Error(response.statusText);
    const page = parsePage(await response.text());
    if (!shown.isConnected || "sending" in app) return;
    // The session has ended. A new token stays, since it may be the reader's own.
    if (!page.body.dataset.now) return $("#secret") || reload();
    // What is being decided never changes under the reader's hand. The form keeps
    // naming the revision that they saw, which the gate will refuse. With nothing
    // left to decide, on either side, the whole page moves on.
    const stamps = [stampOf(page), stampOf(document)];
    stale = response.redirected || (stamps.every(Boolean) && stamps[0] !== stamps[1]);
    waiting.clear();
    for (const fresh of $$(stale ? "[data-live=always]" : "[data-live]", page)) {
      if (document.getElementById(fresh.id) && sent.get(fresh.id) !== markup(fresh)) waiting.set(fresh.id, fresh);
    }
    expected &&= !asked;
    showWaiting(asked);
  };

  // A gate that stalls gives no error, so silence counts as being out of reach.
  const silenceMillis = 5000;
  let askedAt = Infinity;
  setInterval(() => performance.now() - askedAt > silenceMillis && ($("#offline").hidden = false), 250);

  let busy = false;
  let again = false;
  const refresh = async () => {
    again = busy;
    if (busy || document.hidden) return;
    busy = true;
    askedAt = performance.now();
    $("#offline").hidden = await update().then(() => true, () => false);
    const took = performance.now() - askedAt;
    askedAt = Infinity;
    // A page that is slow to make is asked for less often. After a stall, it catches up at once.
    setTimeout(() => ((busy = false), again && refresh()), took > silenceMillis ? 0 : Math.min(Math.max(300, 3 * took), silenceMillis));
  };
  const catchUp = () => {
    expected = true;
    refresh();
  };
  // What is waiting may itself be out of date, so the page is fetched again too.
  $("#held").onclick = () => {
    showWaiting(true);
    catchUp();
  };
  let content = $("#content");
  document.addEventListener("answered", () => {
    if (!content.isConnected) {
      [content, sent, stale, $("#stale").hidden] = [$("#content"), markups(), false, true];
      waiting.clear();
    }
    catchUp();
  });
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, 5000); // an agent's coming and going is no event

  const show = ({ pending }) => {
    document.title = (pending ? `(${pending}) ` : "") + document.title.replace(/^\(\d+\) /, "");
    for (const count of $$("[data-count]")) Object.assign(count, { textContent: pending, hidden: !pending });
    refresh();
  };

  const notifying = () => window.Notification?.permission === "granted" && localStorage.notify === "on";
  const notify = ({ id, title, body }) => {
    new Notification(title, { body, tag: id }).onclick = () => open(`/requests/${id}`);
  };
  const bell = $("#notify");
  if (bell && window.Notification && isSecureContext) {
    Object.assign(bell, { hidden: false, ariaPressed: notifying() });
    bell.onclick = async () => {
      localStorage.notify = !notifying() && (await Notification.requestPermission()) === "granted" ? "on" : "off";
      bell.ariaPressed = notifying();
    };
  }

  // A browser allows six connections to a host, so tabs share one stream. Where
  // they cannot (plain HTTP to another machine), only a visible tab keeps one.
  const tabs = new BroadcastChannel("pulses");
  tabs.onmessage = (message) => show(message.data);
  let stream;
  const listen = () => {
    stream?.close();
    if (!navigator.locks && document.hidden) return;
    stream = new EventSource("/live");
    stream.onmessage = (message) => {
      const pulse = JSON.parse(message.data);
      tabs.postMessage(pulse);
      show(pulse);
      if (notifying()) pulse.asks.forEach(notify);
    };
    stream.onerror = ({ target }) => {
      refresh();
      if (target.readyState === EventSource.CLOSED) setTimeout(listen, 5000);
    };
  };
  if (navigator.locks) {
    navigator.locks.request("pulses", () => new Promise(listen)); // held until this tab closes
  } else {
    listen();
    document.addEventListener("visibilitychange", listen);
  }
}
