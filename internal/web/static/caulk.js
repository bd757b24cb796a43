// @ts-check
// Every page works without this file. It adds refreshing, a key for search, and the choice of theme.
"use strict";

/** @returns {void} */
function signInFromLink() {
  // A fragment reaches no log and no proxy.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const field = document.getElementById("token");
  if (token && field instanceof HTMLInputElement) {
    history.replaceState(null, "", location.pathname + location.search);
    field.value = token;
    field.form?.submit();
  }
}

/** @returns {void} */
function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `caulk_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

/**
 * Changes only what differs, so that focus, selection, scrolling and open sections stay.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  // A form is replaced whole, so that no focused button comes to mean something else.
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName || shown.id !== fresh.id || shown.tagName === "FORM") {
    shown.parentNode?.replaceChild(fresh, shown);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open") continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, i) => (i < before.length ? update(before[i], node) : shown.appendChild(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

/** @returns {void} */
function refreshWhileLive() {
  const seconds = Number(document.querySelector("[data-live]")?.getAttribute("data-live"));
  if (!seconds) return;
  setTimeout(() => {
    if (document.hidden) return refreshWhileLive();
    // Unlike fetch, this gives a document without any script handling markup.
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.setRequestHeader("X-Refresh", "1");
    request.responseType = "document";
    request.onloadend = () => {
      const shown = document.getElementById("content");
      const fresh = request.responseXML?.getElementById("content");
      if (request.responseURL && new URL(request.responseURL).pathname === "/signin") return location.reload();
      const read = shown?.querySelector("[data-diff]")?.getAttribute("data-diff");
      // Nobody must come to approve one diff after reading another.
      if (read && fresh && read !== fresh.querySelector("[data-diff]")?.getAttribute("data-diff")) return document.getElementById("outdated")?.removeAttribute("hidden");
      if (shown && fresh && request.status < 500) update(shown, fresh);
      refreshWhileLive();
    };
    request.send();
  }, seconds * 1000);
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement) && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});
document.getElementById("theme")?.addEventListener("click", switchTheme);
document.getElementById("theme")?.removeAttribute("hidden");
addEventListener("hashchange", signInFromLink);
signInFromLink();
refreshWhileLive();
