%% Prints its pid, and spends 400 ms of CPU time in inner, called by outer.
-module(nest).
-export([main/0]).

inner(0, Sum) -> Sum;
inner(N, Sum) -> inner(N - 1, (Sum + N * N) rem 1000003).

outer(Until) ->
    inner(100000, 0),
    case statistics(runtime) of
        {Now, _} when Now < Until -> outer(Until);
        _ -> done
    end.

main() ->
    io:format("~s~n", [os:getpid()]),
    {Start, _} = statistics(runtime),
    outer(Start + 400),
    halt().
