// A link's secret is sent only when a person presses the button. There is no
// form for a mail scanner to submit, and a scripted click does not count.
if ($("#redeem")) {
  const arrange = () => {
    $("#with-link").hidden = !location.hash;
    $("#without-link").hidden = !!location.hash;
    $("#redeem").focus();
  };
  arrange();
  addEventListener("hashchange", arrange);

  $("#redeem").onclick = (event) => {
    if (!event.isTrusted) return;
    const secret = Object.assign(document.createElement("input"), { type: "hidden", name: "secret", value: location.hash.slice(1) });
    const form = Object.assign(document.createElement("form"), { method: "post", action: "/sign-in" + location.search });
    history.replaceState(null, "", form.action);
    event.target.disabled = true; // a second press would find the link used
    form.append(secret);
    document.body.append(form);
    form.submit();
  };
}
