% Says how many messages of a quorum queue are ready and delayed, then each of the first Limit for Budget milliseconds,
% and then whether they stayed in their places. A peek runs in the leader, and costs more with each position.
fun(Say, Vhost, Name, Limit, Budget) ->
    Deadline = erlang:monotonic_time(millisecond) + Budget,
    Pour = fun Next(<<Piece:1048576/binary, Rest/binary>>) -> Say(#{piece => base64:encode(Piece)}), Next(Rest);
               Next(Last) -> base64:encode(Last)
           end,
    % It takes the steps of a delivery, up to the bytes on the wire.
    Show = fun(Header, Stored) ->
        Kept = if is_map(Header) -> Header; true -> #{} end,
        M = maps:fold(fun mc:set_annotation/3, Stored, maps:get(anns, Kept, #{})),
        Known = #{exchange => base64:encode(mc:exchange(M)), key => base64:encode(hd(mc:routing_keys(M))),
                  arrived => try mc:get_annotation(rts, M) + 0 catch _:_ -> 0 end,
                  returns => maps:get(acquired_count, Kept, maps:get(delivery_count, Kept, 0))},
        try
            Content = rabbit_binary_parser:ensure_content_decoded(mc:protocol_state(mc:convert(mc_amqpl, M))),
            {rabbit_framing_amqp_0_9_1:encode_properties(element(3, Content)), element(tuple_size(Content), Content)}
        of {Properties, Body} ->
            Known#{properties => base64:encode(Properties), piece => Pour(iolist_to_binary(lists:reverse(Body)))}
        catch _:_ -> Known#{size => element(2, mc:size(M))}
        end
    end,
    % In 4.2, each peek at a backlog that nobody has begun reverses its whole list. This reverses a copy once, and peeks
    % at that. It ends by a throw, so the leader's state stays as it is. On another version it finds nothing.
    Several = fun(Leader, Count) ->
        Turn = fun Next({In, Out}) when is_list(In), length(Out) =< Count -> {[], Out ++ lists:reverse(In)};
                   Next(T) when element(1, T) =:= rabbit_fifo; element(1, T) =:= rabbit_fifo_q ->
                       list_to_tuple(lists:map(Next, tuple_to_list(T)));
                   Next(Other) -> Other
               end,
        Inside = fun({leader, Data}) ->
            [#{machine_state := Machine} = Server] = [S || #{log := _} = S <- tuple_to_list(Data)],
            [_] = [T || T <- tuple_to_list(Machine), element(1, T) =:= rabbit_fifo_q],
            Turned = Turn(Machine),
            Small = lists:takewhile(fun({_, [_ | Header]}) -> rabbit_fifo:get_header(size, Header) < 65536 end,
                [{P, M} || P <- lists:seq(1, Count), {ok, M} <- [rabbit_fifo:query_peek(P, Turned)]]),
            throw({Small, ra_server:log_partial_read(lists:usort([I || {_, [I | _]} <- Small]), Server)})
        end,
        try
            {'EXIT', {{callback_failed, _, {throw, {Small, Plan}}}, _}} = catch sys:replace_state(Leader, Inside),
            maps:from_list([{P, {ok, M}} || {P, M} <- element(1, rabbit_fifo:exec_read(undefined, Plan, Small))])
        catch _:_ -> #{}
        end
    end,
    Walk = fun Next(Leader, Position, Last, Read) ->
        case case Read of #{Position := Early} -> Early; _ -> ra:aux_command(Leader, {peek, Position}) end of
            {error, no_message_at_pos} -> false;
            {ok, {Header, Stored}} = Found ->
                Say(Show(Header, Stored)),
                case Position < Last andalso erlang:monotonic_time(millisecond) < Deadline of
                    true -> Next(Leader, Position + 1, Last, Read);
                    false -> {Position, Found}
                end
        end
    end,
    try
        {ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(Vhost, queue, Name)),
        Leader = case ra:members(amqqueue:get_pid(Q), 5000) of {ok, _, L} -> L; _ -> throw(no_leader) end,
        {ok, Ready, _} = rabbit_fifo_client:stat(Leader, 5000),
        Delayed = try {ok, #{machine := #{num_delayed_messages := N}}, _} = ra:member_overview(Leader, 5000), N
                  catch _:_ -> 0
                  end,
        Say(#{ready => Ready, delayed => Delayed}),
        Read = if Ready > 20000 -> Several(Leader, min(Limit, 250)); true -> #{} end,
        Say(#{steady => Ready =:= 0 orelse case Walk(Leader, 1, min(Limit, Ready), Read) of
            {At, Seen} -> Seen =:= ra:aux_command(Leader, {peek, At})
                              andalso element(2, rabbit_fifo_client:stat(Leader, 5000)) >= Ready;
            false -> false
        end})
    catch
        % The rest of a reason can hold a message.
        _:Reason -> Say(#{failed => hd([A || A <- [Reason, catch element(1, Reason), error], is_atom(A)])})
    end
end
