// Times are shown in the reader's zone, and counted by the gate's clock.
{
  const language = document.documentElement.lang;
  const skew = Number(app.now ?? Date.now()) - Date.now();
  prefer("zone", Intl.DateTimeFormat().resolvedOptions().timeZone); // for the days that a filter names
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  const dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
  const relative = new Intl.RelativeTimeFormat(language);
  const amounts = units.map(([unit]) => new Intl.NumberFormat(language, { style: "unit", unit, unitDisplay: "narrow" }));

  const ago = (seconds) => {
    const [unit, size] = units.find(([, size]) => seconds >= size) ?? [];
    return seconds < 60 ? app.justNow : relative.format(-Math.floor(seconds / size), unit);
  };

  // Seconds tick only in the last ten minutes, so that a full inbox stays still.
  const left = (seconds) => {
    const i = units.findIndex(([, size]) => seconds >= size);
    if (i < 0) return app.over;
    let text = amounts[i].format(Math.floor(seconds / units[i][1]));
    if (i < 2 || (i === 2 && seconds < 600)) text += " " + amounts[i + 1].format(Math.floor((seconds % units[i][1]) / units[i + 1][1]));
    return app.left.replace("%", text);
  };

  const tick = () => {
    for (const time of $$("time[data-style]")) {
      const at = new Date(time.dateTime);
      const seconds = (at - Date.now() - skew) / 1000;
      const { style } = time.dataset;
      time.title ||= dates.format(at);
      const text = style === "left" ? left(seconds) : style === "ago" ? ago(-seconds) : time.title;
      if (time.textContent !== text) time.textContent = text;
      time.classList.toggle("soon", style === "left" && seconds < 600);
    }
  };
  afterRender(tick);
  setInterval(tick, 1000);
}
