// Prints its pid, and spends the given milliseconds in outer -> inner.
function inner(turns) {
    let sum = 0;
    for (let i = 0; i < turns; i++) sum = (sum * 33 + i) | 0;
    return sum;
}

function outer(milliseconds) {
    const start = process.cpuUsage();
    while (process.cpuUsage(start).user < milliseconds * 1000) inner(500000);
}

console.log(process.pid);
outer(Number(process.argv[2]));
