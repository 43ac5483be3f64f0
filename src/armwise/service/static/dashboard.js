// Users' text reaches the page through textContent only.
const COUNTS = ["decisions", "pending", "learned", "defaulted", "skipped", "late", "duplicate", "unknown"];
const byId = (id) => document.getElementById(id);
const figure = (value, signDisplay = "auto") => value.toLocaleString("en", { maximumSignificantDigits: 3, signDisplay });
const signed = (value) => figure(value, "exceptZero");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function get(path) {
  // A key given in the page's address must not be part of the URL that is fetched.
  const response = await fetch(new URL(path, location.origin + location.pathname));
  const content = await response.json();
  if (!response.ok) throw new Error(content.error.message);
  return content;
}

function verdict({ status, lift }) {
  if (!status.decisions) return `No decisions yet: POST /v1/bandits/${status.name}/rank.`;
  if (!status.learned) return `Nothing learned yet: each event waits ${status.reward_wait_seconds} s for its reward.`;
  const sentences = lift.filter((one) => !one.why_not).map(({ over, method, lift, low, high, baseline }) => {
    if (low <= 0 && high >= 0) return `No clear difference from ${over} yet.`;
    const size = baseline > 0 ? `${figure((100 * Math.abs(lift)) / baseline)}%` : figure(Math.abs(lift));
    return `${size} ${lift > 0 ? "more" : "less"} reward than ${over} (${method}).`;
  });
  return sentences.join(" ") || `No estimate of lift: ${lift[0].why_not}.`;
}

function liftRow({ over, method, reward, baseline, lift, low, high, why_not }) {
  const cells = why_not
    ? ["–", "–", "–", why_not]
    : [figure(reward), figure(baseline), signed(lift), `${signed(low)} to ${signed(high)}`];
  return element("tr", ...[over, method, ...cells].map((cell) => element("td", cell)));
}

function show(report) {
  const { status } = report;
  byId("verdict").textContent = verdict(report);
  byId("settings").textContent =
    `Serving ${status.serving}${status.training ? `, while ${status.policy} is being trained` : ""}. ` +
    `Rewards are awaited for ${status.reward_wait_seconds} s. Holdout: ${figure(100 * status.holdout)}% of users.` +
    (status.unlearnable ? ` The model refused ${status.unlearnable} events: see the server's log.` : "");
  byId("counts").replaceChildren(
    ...COUNTS.map((name) => element("div", element("dt", name), element("dd", status[name].toLocaleString("en")))),
  );
  byId("lift").replaceChildren(...report.lift.map(liftRow));
  for (const [id, { data, layout }] of Object.entries(report.charts)) {
    Plotly.react(id, data, { ...layout, uirevision: status.name }, { displayModeBar: false, responsive: true });
  }
}

async function refresh() {
  try {
    const bandits = await get("v1/bandits");
    const names = bandits.map(({ name }) => name);
    const busiest = bandits.reduce((most, one) => (one.decisions > most.decisions ? one : most));
    const name = names.includes(location.hash.slice(1)) ? location.hash.slice(1) : busiest.name;
    const menu = byId("bandit");
    if ([...menu.options].map(({ value }) => value).join() !== names.join()) {
      menu.replaceChildren(...names.map((one) => new Option(one)));
    }
    if (menu.value !== name) menu.value = name;
    show(await get(`v1/bandits/${name}/report`));
    byId("trouble").hidden = true;
  } catch (error) {
    byId("trouble").textContent = `These figures are not current: ${error.message}`;
    byId("trouble").hidden = false;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, 1000);
}

byId("bandit").addEventListener("change", (event) => (location.hash = event.target.value));
addEventListener("hashchange", refresh);
keepRefreshing();
