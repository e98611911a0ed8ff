function measure() {
    let lost = 0;
    for (let last = performance.now(), end = last + 100; last < end; ) {
        const time = performance.now();
        if (time - last > 0.003) lost += time - last;
        last = time;
    }
    console.log(lost);
}

function descend(depth) {
    if (depth) descend(depth - 1);
    else measure();
}

for (let i = 0; i < process.argv[2]; i++) descend(30);
