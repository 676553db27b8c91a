// Every element is made here, and strings become text nodes, so users' text is never markup.

export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function button(label, onClick, attributes = {}) {
  const element = html("button", attributes, label);
  element.addEventListener("click", onClick);
  return element;
}

export function byId(id) {
  return document.getElementById(id);
}

// Setting the same text again would end the reader's selection.
export function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

export function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

export function brief({ id, picture, caption }) {
  if (picture) {
    return html("img", { class: "brief", src: picture, alt: id, title: id, loading: "lazy" });
  }
  return html("span", { class: "brief", title: id }, html("bdi", {}, caption || id));
}
