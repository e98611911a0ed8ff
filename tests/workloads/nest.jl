# Spends half a second of CPU time in inner, called by outer.
@inline step(x, i) = x * i + 1

@noinline function inner(n)
    x = 1
    for i in 1:n
        x = step(x, i)
    end
    x
end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

@noinline function outer()
    until, sum = cpu_seconds() + 0.5, 0
    while cpu_seconds() < until
        sum += inner(1_000_000 + sum % 2)
    end
    sum
end

outer()
