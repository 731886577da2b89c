% Says pieces of the node's log file for Seconds, from a {Inode, Offset} or from {last, Bytes}. It says an empty one
% every second, so that it ends when nobody listens. The broker's log_tail_stream would lose the lines between two
% calls and those after a rotation, and over ssh would outlive warren.
fun(Say, From, Seconds) ->
    Deadline = erlang:monotonic_time(second) + Seconds,
    Piece = fun(Path, At) ->
        {ok, File} = file:open(Path, [read, raw, binary]),
        {ok, Info} = file:read_file_info(File),
        {Size, Inode} = {element(2, Info), element(12, Info)},
        Start = case At of
                    {last, Bytes} -> max(0, Size - Bytes);
                    {Inode, Offset} when Offset =< Size -> Offset;
                    _Rotated -> 0
                end,
        Data = case file:pread(File, Start, 1 bsl 18) of {ok, Read} -> Read; eof -> <<>> end,
        file:close(File),
        End = Start + byte_size(Data),
        Say(#{file => unicode:characters_to_binary(Path), inode => Inode, start => Start, more => End < Size,
              data => base64:encode(Data)}),
        {{Inode, End}, End < Size}
    end,
    Follow = fun Next(Path, At, Spare) ->
        % A rotation leaves no file for a moment.
        {Reached, More} = try Piece(Path, At) catch error:{badmatch, {error, enoent}} -> {At, false} end,
        case erlang:monotonic_time(second) < Deadline of
            true when More -> Next(Path, Reached, Spare);
            true -> timer:sleep(1000), Next(Path, Reached, Spare);
            false when More, Spare > 0 -> Next(Path, Reached, Spare - 1);
            false -> ok
        end
    end,
    case [Path || Path <- rabbit:log_locations(), filelib:is_regular(Path)] of
        [Path | _] -> Follow(Path, From, 32);
        [] -> Say(#{})
    end
end
