// Runs before the page is drawn, so that no image shows before the others.
// If the page's modules then fail to start, it stays the ordinary form that it is without them.
document.documentElement.classList.add("scripted");
addEventListener("DOMContentLoaded", () => {
  document.documentElement.classList.toggle("scripted", "started" in document.documentElement.dataset);
});
