// Draws the view that the URL names, whenever the URL changes.

import * as api from "./api.js";
import { announce, h } from "./dom.js";
import { experiment } from "./experiment.js";
import { keyPrompt } from "./key.js";
import { overview } from "./overview.js";
import { recommend } from "./recommend.js";
import { attachSearch } from "./search.js";
import { current } from "./state.js";
import { walk } from "./walk.js";
import { heading, problem } from "./widgets.js";

const VIEWS = new Map(Object.entries({ "": overview, recommend, walk, experiment }));
const main = document.querySelector("main");
let stats; // they cost a large graph some time, so only the overview reads them again
let latest = 0;

async function build(view, params) {
  try {
    if (!stats || view === "") stats = await api.stats();
    return await VIEWS.get(view)(params, stats);
  } catch (error) {
    if (error.status === 401 || (error.status === 403 && api.key.get())) return keyPrompt(error, draw);
    const retry = h("button", { onclick: draw }, "Try again");
    return [heading("That did not work"), h("section.card", problem(error, retry))];
  }
}

async function draw() {
  const turn = ++latest;
  const { view: named, params } = current();
  const view = VIEWS.has(named) ? named : "";
  main.ariaBusy = "true";
  const content = await build(view, params);
  if (turn !== latest) return; // a later URL has overtaken this one

  const { activeElement } = document;
  const [moved, hadFocus] = [main.dataset.view !== view, main.contains(activeElement)];
  main.replaceChildren(h("div.view", content));
  main.dataset.view = view;
  main.ariaBusy = "false";
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.ariaCurrent = tab.hash === `#/${view}` ? "page" : null;
  }
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · colike`;
  announce(title.textContent);
  if (moved) scrollTo(0, 0);
  // The control in use was just replaced, so the keyboard moves to its twin.
  const twin = hadFocus && (document.getElementById(activeElement.id) ?? title);
  (main.querySelector("[autofocus]") || twin || null)?.focus({ preventScroll: true });
}

addEventListener("hashchange", draw);
attachSearch(document.getElementById("search"), document.getElementById("matches"));
draw();
