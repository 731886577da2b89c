% Gives the last lines of the node's log in which a shovel fails.
fun() ->
    [Path | _] = [P || P <- rabbit:log_locations(), filelib:is_regular(P)],
    {ok, File} = file:open(Path, [read, raw, binary]),
    {ok, End} = file:pread(File, max(0, filelib:file_size(Path) - (4 bsl 20)), 4 bsl 20),
    file:close(File),
    Failure = binary:compile_pattern([<<"failed to connect (URI">>, <<"could not connect to ">>,
                                      <<"connections closed with code">>, <<"is stopping, reason">>]),
    Lines = [[binary:part(Line, 0, min(byte_size(Line), 500)), 10]
             || Line <- binary:split(End, <<10>>, [global]),
                binary:match(Line, <<"Shovel ">>) =/= nomatch, binary:match(Line, Failure) =/= nomatch],
    base64:encode(iolist_to_binary(lists:nthtail(max(0, length(Lines) - 250), Lines)))
end
