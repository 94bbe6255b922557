// Keeps the parts of a page that are marked data-live current. The pages work without it.

const refreshMs = 2000;
// A frozen worker keeps its port open, so only a time limit shows that it does not answer.
const patienceMs = 6000;
const pause = document.getElementById("pause");
const state = document.getElementById("live-state");
const silence = Object.assign(document.createElement("p"), {
  className: "notice bad",
  role: "alert",
  textContent: "This worker does not answer. The page shows what it last knew.",
});
let paused = false;
let answering = true;

function isSelecting() {
  const selection = getSelection();
  return !selection.isCollapsed && [...document.querySelectorAll("[data-live]")].some((part) => selection.containsNode(part, true));
}

function showState() {
  const [text, tone] = !answering ? ["no answer", "bad"] : paused || isSelecting() ? ["paused", ""] : ["live", "good"];
  document.body.classList.toggle("stale", !answering);
  const health = document.getElementById("health");
  if (health) health.hidden = !answering;
  if (answering) silence.remove();
  else if (!silence.isConnected) document.querySelector(".heading").after(silence);
  if (state.textContent !== text) {
    state.textContent = text;
    state.className = `tag ${tone}`;
  }
}

// replace keeps the keyboard's place, and how far a drawing is scrolled.
function replace(part, fresh) {
  if (!fresh || part.isEqualNode(fresh)) return;
  const nameOf = (element) => element.dataset.task ?? element.getAttribute("href");
  const focused = part.contains(document.activeElement) && nameOf(document.activeElement);
  const { scrollLeft, scrollTop } = part.querySelector(".drawing") ?? {};
  part.replaceWith(fresh);
  fresh.querySelector(".drawing")?.scrollTo(scrollLeft, scrollTop);
  if (focused) [...fresh.querySelectorAll("a")].find((link) => nameOf(link) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  // The visitor is signed out, or what the page shows is gone. The new page says which.
  if (response.status === 401 || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (paused || isSelecting()) return;
  for (const part of document.querySelectorAll("[data-live]")) replace(part, page.getElementById(part.id));
}

async function keepCurrent() {
  if (!paused && !document.hidden) {
    // A late answer is still taken, so that a busy worker's page is slow rather than stuck.
    const late = setTimeout(() => {
      answering = false;
      showState();
    }, patienceMs);
    answering = await refresh().then(() => true, () => false);
    clearTimeout(late);
    showState();
  }
  setTimeout(keepCurrent, refreshMs);
}

if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    showState();
  });
  document.addEventListener("selectionchange", showState);
  document.querySelector(".node[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  showState();
  setTimeout(keepCurrent, refreshMs);
}
