// Keeps the parts of a page that are marked data-live current. The pages work without it.

const refreshMs = 2000;
const pause = document.getElementById("pause");
const state = document.getElementById("live-state");
let paused = false;

function show(text, tone) {
  if (state.textContent !== text) {
    state.textContent = text;
    state.className = `tag ${tone}`;
  }
}

// replace keeps the keyboard's place, and leaves a part alone while text in it is selected.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || part.isEqualNode(fresh) || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  if (!part.contains(document.activeElement)) return part.replaceWith(fresh);
  const focused = document.activeElement.getAttribute("href");
  const same = [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused);
  if (same) {
    part.replaceWith(fresh);
    same.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (paused) return;
  for (const part of document.querySelectorAll("[data-live]")) replace(part, page.getElementById(part.id));
  show("live", "good");
}

async function keepCurrent() {
  if (!paused && !document.hidden) await refresh().catch(() => show("no answer", "warn"));
  setTimeout(keepCurrent, refreshMs);
}

if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    show(paused ? "paused" : "live", paused ? "" : "good");
  });
  show("live", "good");
  setTimeout(keepCurrent, refreshMs);
}
