function showReport() {
  const { document: shown } = JSON.parse(document.getElementById("data").textContent);
  document.body.append(shown.name, ": ", shown.answer ?? shown.bottleneck);
}
