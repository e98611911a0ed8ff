// Answers made-up requests for 5 ms in every 20.
const item = (id, i) => ({ name: `item ${(id * 31 + i * 7) % 97}`, price: i });
const order = (id) => ({ id, lines: Array.from({ length: 30 }, (_, i) => item(id, i)) });

function answer(id) {
  const request = JSON.parse(JSON.stringify(order(id)));
  request.lines.sort((a, b) => a.name.localeCompare(b.name));
  return request.lines.map((line) => line.name.replace(/\d+/, line.price)).join();
}

let id = 0;
setInterval(() => {
  for (const end = performance.now() + 5; performance.now() < end; ) answer(id++);
}, 20);
