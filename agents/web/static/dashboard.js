// The operator's page. It asks for the pipeline's figures once a second,
// and says at the top whether they can be trusted.

import { showFigures } from "./figures.js";
import { byId, call, element, fill, moment, sentence, sleep, write } from "./page.js";
import { showArms } from "./policies.js";
import { refreshSession } from "./session.js";
import { askForToken, hasToken } from "./sign-in.js";

let overview = null;
let currentAt = null; // when the figures on the page were last known to be current

function showStatus(text, tone) {
  write({ status: text });
  byId("status").className = `pill ${tone}`;
}

function showProblems(problems, stale) {
  const age = stale && currentAt ? [`The dimmed figures are from ${moment(currentAt)}`] : [];
  fill("problems", [...problems, ...age].map((text) => element("p", "", sentence(text))));
  byId("board").classList.toggle("stale", stale);
}

async function signIn() {
  showStatus(hasToken() ? "Wrong token" : "Locked", "behind");
  showProblems([], false);
  [overview, byId("pinned").hidden] = [null, true];
  await askForToken("That is not this worker's token. Check it, and try again.");
  byId("board").hidden = false;
}

async function refresh() {
  try {
    overview = await call("overview");
  } catch (error) {
    if (error.status === 401) return signIn().then(refresh);
    if (error.status === 403 && hasToken()) return location.replace("listen"); // the token is a listener's
    showStatus(error.status ? `Error ${error.status}` : "No answer", "stopped");
    showProblems([error.message], true);
    if (overview) showFigures({ ...overview, lag: null, group_lag: null, dead_letters: null }); // an old lag would say that all is well
    return;
  }
  const { problems, stale_since: staleSince, group_lag: lag } = overview;
  currentAt = staleSince ?? Date.now();
  if (problems.length) showStatus(staleSince ? "No Kafka" : "Trouble", "stopped");
  else if (lag?.status === "behind") showStatus("Behind", "behind");
  else if (overview.pinned) showStatus("Not learning", "behind");
  else showStatus("Live", "ok");
  showProblems(problems, Boolean(staleSince));
  showFigures(overview);
  showArms(overview);
  refreshSession(overview.listeners); // not awaited: a slow answer about one listener must not hold up the rest
}

for (;;) {
  if (!document.hidden) await refresh();
  await sleep(1000);
}
