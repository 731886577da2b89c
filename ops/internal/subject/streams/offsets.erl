% Gives for each stream its readers on all nodes: their tag, the name of their channel or connection if it has one,
% the offset that they have reached, how far that is from the end, and the stream's length.
% A reader has no offset until it is sent a chunk.
fun(Streams, Budget) ->
    Name = fun(Pid) ->
        Rows = lists:append([try ets:lookup(Table, Pid) catch _:_ -> [] end || Table <- [channel_created, connection_created]]),
        hd([Named || {_, Facts} <- Rows, {name, Named} <- Facts, is_binary(Named)] ++ [<<>>])
    end,
    Local = fun() ->
        [case Key of {Module, Stream, Tag, Pid} -> {{Module, Stream, Tag, Name(Pid)}, Counters}; _ -> {Key, Counters} end
         || {Key, Counters} <- maps:to_list(osiris_counters:overview())]
    end,
    All = lists:append([Found || {ok, Found} <- erpc:multicall(rabbit_nodes:list_running(), Local, Budget)]),
    Ends = maps:from_list([{Stream, {maps:get(first_offset, Writer, 0), Last + 1}}
                           || {{osiris_writer, Stream}, #{offset := Last} = Writer} <- All]),
    Add = fun({{Module, Stream, Tag, Named}, #{offset := Offset, chunks := Chunks}}, Found) when is_map_key(Stream, Ends) ->
                  {First, End} = maps:get(Stream, Ends),
                  Place = case Chunks of
                              0 -> #{};
                              _ -> #{offset => Offset, lag => max(0, End - Offset), length => End - First}
                          end,
                  Text = case Module of
                             rabbit_stream_reader -> <<"stream.subid-", (integer_to_binary(Tag))/binary>>;
                             _ when is_integer(Tag) -> integer_to_binary(Tag);
                             _ -> Tag
                         end,
                  Found#{Stream => [Place#{tag => base64:encode(Text), name => Named} | maps:get(Stream, Found, [])]};
             (_, Found) -> Found
          end,
    Readers = lists:foldl(Add, #{}, All),
    [maps:get(rabbit_misc:r(Vhost, queue, Stream), Readers, []) || {Vhost, Stream} <- Streams]
end
