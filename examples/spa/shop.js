const TEAS = ["Earl Grey", "Jasmine & rose", "Monk's blend", "玉露"];
const view = document.getElementById("view");

function show() {
  const [, page, part = ""] = location.hash.match(/^#\/(\w+)\/(.*)/) ?? [];
  const words = decodeURIComponent(part);
  const links = TEAS.filter((tea) => tea.toLowerCase().includes(words.toLowerCase()))
    .map((tea) => `<li><a href="#/tea/${encodeURIComponent(tea)}">${tea}</a></li>`)
    .join("");
  // The flaw: the fragment never reaches the server, and goes into the page as markup.
  view.innerHTML = page === "tea"
    ? `<h2>${words}</h2><button onclick="this.textContent = 'In the basket'">Buy</button>`
    : `<h2>${words ? `Results for ${words}` : "All teas"}</h2><ul>${links}</ul>`;
}

document.getElementById("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = `#/search/${encodeURIComponent(event.target.words.value)}`;
});

document.getElementById("review").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [form, output] = [event.target, event.target.querySelector("output")];
  output.value = "";
  const body = new URLSearchParams(new FormData(form));
  const answer = await fetch("/reviews", { method: "POST", body });
  output.value = answer.ok ? "Thank you." : `Refused with ${answer.status}.`;
});

addEventListener("hashchange", show);
show();
